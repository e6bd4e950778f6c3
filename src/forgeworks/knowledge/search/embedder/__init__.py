"""The program that holds the model and the vectors. Of all this, the server imports only `wire`."""

import os

# Left alone, ONNX Runtime reports to its maker from the moment that it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
