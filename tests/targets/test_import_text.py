import numpy as np

import tdq

PORT = """{}[0]:
name: {}
valid shape: (1,4,)
aligned shape: (1,4,)
tensor type: HB_DNN_TENSOR_TYPE_S8
quanti type: SHIFT
shift data: 1,
"""


def test_only_outputs_get_text_though_an_input_has_their_rank(tmp_path, out):
    (tmp_path / "board").mkdir()
    for side in ("input", "output"):
        np.int8([1, 2, 3, 4]).tofile(tmp_path / f"board/model_infer_{side}_0.bin")
    (tmp_path / "info.txt").write_text(PORT.format("input", "x") + PORT.format("output", "y"))
    options = {"model_info": tmp_path / "info.txt", "dequantize": True}
    tensors = tdq.import_board(tmp_path / "board", out, **options).activations
    assert tensors["x"].path_of("text") is None
    assert list(map(float, tensors["y"].path_of("text").read_text().split())) == [0.5, 1, 1.5, 2]
