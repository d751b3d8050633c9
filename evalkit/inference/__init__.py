"""`evalkit predict`: running a model on pictures, and saving what it predicts.

`run.predict_and_save` takes the steps in order. `pictures` lists the input, and `processing`
decides how it is prepared. `batches` decodes it on other cores, `outputs` turns the model's answers
into predictions, and `saving` writes them.
"""
