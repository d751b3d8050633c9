"""Finding, loading and running a user's model. Nothing here knows a command.

`model_file.read_model` gives a `Model`, and `device.choose_device` says where to run it.
`torch_model` then puts it on that device, or `onnx_model` opens a session for it. `runnable` does
either, and gives a module to call on batches.
"""
