"""Trains a plain network, on the shading that it gives and the albedo that this implies."""

from torch import Tensor, nn

from flowiid.common.errors import FlowIIDError
from flowiid.training.losses import decomposition_error, edge_error, levelled
from flowiid.training.task import Task, Tensors, Terms
from flowiid.training.training_settings import FlowTraining


class ImageTask(Task):
    max_gradient_norm = 1.0  # as the FlowIID authors clip

    def __init__(self, model: nn.Module, settings: FlowTraining) -> None:
        super().__init__()
        self.model, self.settings = model, settings

    def image_terms(self, shading: Tensor, batch: Tensors) -> Terms:
        if shading.shape != batch.shading.shape:
            raise FlowIIDError(f"The network gives {tuple(shading.shape)}, not {tuple(batch.shading.shape)} shading.")
        terms = {
            "decomposition": decomposition_error(shading, batch.shading, batch.albedo, batch.mask),
            "edges": edge_error(shading, batch.shading, batch.mask),
        }
        return terms | {"loss": self.settings.image_weight * (terms["decomposition"] + terms["edges"])}

    def forward(self, batch: Tensors, phase: bool) -> Terms:
        return self.image_terms(self.model(batch.image).float(), batch)

    def shading(self, model: nn.Module, batch: Tensors) -> Tensor:
        return model(batch.image)

    def validate(self, model: nn.Module, batch: Tensors) -> tuple[Tensor, Tensor]:
        shading = self.shading(model, batch)
        error = decomposition_error(shading, batch.shading, batch.albedo, batch.mask)
        return error, levelled(shading, batch.shading, batch.mask)
