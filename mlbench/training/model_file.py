"""Moved."""

from mlbench.training.model import load_model as load_model  # forward
from mlbench.training.model import pack_model as pack_model  # forward
from mlbench.training.model_format import FORMAT_VERSION as FORMAT_VERSION  # forward
from mlbench.training.model_format import model_path as model_path  # forward
from mlbench.training.model_format import stored_list as stored_list  # forward
