"""Export to ONNX. Every module here needs the extra `discrim[onnx]`."""

from importlib.util import find_spec

if not (find_spec("onnx") and find_spec("skl2onnx")):
    raise ImportError('Export to ONNX needs an extra: pip install "discrim[onnx]"')
