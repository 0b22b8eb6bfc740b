"""Training-free voice conversion with StateVC (Qu, Panariello, Todisco and Evans)."""

from statevc.converter import Converter, Encoding
from statevc.features import FeatureMethod, FramePair
from statevc.io.settings import settings
from statevc.method import StateVC
from statevc.states import States
from statevc.transforms import Moments

__all__ = [
    "Converter",
    "Encoding",
    "FeatureMethod",
    "FramePair",
    "Moments",
    "StateVC",
    "States",
    "settings",
]
