"""The systems that the StateVC paper compares with. Defaults are the paper's settings."""

from statevc_baselines.kdot import KDot
from statevc_baselines.knnvc import KnnVC
from statevc_baselines.linearvc import LinearVC
from statevc_baselines.mklvc import MklVC
from statevc_baselines.separate_gmms import SeparateGmms
from statevc_baselines.sslgmmvc import SslGmmVC
from statevc_baselines.uscf import Uscf

__all__ = ["KDot", "KnnVC", "LinearVC", "MklVC", "SeparateGmms", "SslGmmVC", "Uscf"]
