"""The stock SAM ViT-B decoder in the browser, exported and run as segment-anything's own web demo does it."""

import warnings
from pathlib import Path

import torch
from playwright.sync_api import Page, Route
from segment_anything.utils.onnx import SamOnnxModel

from mlcore import weights
from mlcore.errors import Refusal
from mlcore.sam import networks, variants

RUNTIME = Path(__file__).parents[1] / "frontend/node_modules/onnxruntime-web/dist"
# These let the runtime use threads.
_ISOLATED = {"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp"}
# The decoder's time does not depend on the embedding's values, so noise stands in for one.
_LOAD = """async ([height, width]) => {
  const ort = await import("./ort.wasm.min.mjs");
  const session = await ort.InferenceSession.create("decoder.onnx");
  const tensor = (values, shape) => new ort.Tensor("float32", Float32Array.from(values), shape);
  const fixed = {
    image_embeddings: tensor(Array.from({ length: 256 * 64 * 64 }, () => Math.random() - 0.5), [1, 256, 64, 64]),
    point_labels: tensor([1, -1], [1, 2]),
    mask_input: tensor(new Float32Array(256 * 256), [1, 1, 256, 256]),
    has_mask_input: tensor([0], [1]),
    orig_im_size: tensor([height, width], [2]),
  };
  window.decode = async () => {
    const started = performance.now();
    const { masks } = await session.run({ ...fixed, point_coords: tensor([500, 300, 0, 0], [1, 2, 2]) });
    if (masks.size !== height * width) throw new Error("The decoder gave a mask of the wrong size.");
    return performance.now() - started;
  };
  for (let run = 0; run < 3; run++) await decode();
}"""


class StockDecoder:
    def __init__(self, page: Page, width: int, height: int) -> None:
        if not RUNTIME.is_dir():
            raise Refusal("The baseline needs onnxruntime-web. In a checkout, run `npm ci` in frontend/.")
        self._page = page
        self._graph = weights.converted("stock-sam-vit-b-decoder.onnx", _export)
        page.context.route("**/stock/*", self._serve)
        page.goto("/stock/index.html")
        page.evaluate(_LOAD, [height, width])

    def click_ms(self) -> float:
        return self._page.evaluate("decode()")

    def _serve(self, route: Route) -> None:
        name = route.request.url.rpartition("/")[2]
        if name == "index.html":
            route.fulfill(body="", content_type="text/html", headers=_ISOLATED)
        else:
            route.fulfill(path=self._graph if name == "decoder.onnx" else RUNTIME / name, headers=_ISOLATED)


def _export(path: Path) -> None:
    decoder = SamOnnxModel(networks.original_sam(variants.variant("sam-vit-b")), return_single_mask=True)
    example = {
        "image_embeddings": torch.zeros(1, 256, 64, 64),
        "point_coords": torch.zeros(1, 2, 2),
        "point_labels": torch.ones(1, 2),
        "mask_input": torch.zeros(1, 1, 256, 256),
        "has_mask_input": torch.ones(1),
        "orig_im_size": torch.tensor([1080.0, 1920.0]),
    }
    names = {"input_names": list(example), "output_names": ["masks", "iou_predictions", "low_res_masks"]}
    # The exporter warns that the frame's size becomes a constant, which suits one benchmark at one size.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(decoder, tuple(example.values()), path, opset_version=17, dynamo=False, **names)  # type: ignore[arg-type]
