train: images/train
val: images/val
names: [person, car, truck, bicycle, sign]
