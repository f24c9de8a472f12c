"""Moved."""

from mlbench.data.catalogue.registry import FORMAT_VERSION as FORMAT_VERSION  # forward
from mlbench.data.catalogue.registry import CatalogueEntry as CatalogueEntry  # forward
from mlbench.data.catalogue.registry import CatalogueFile as CatalogueFile  # forward
from mlbench.data.catalogue.registry import OurCatalogueFile as OurCatalogueFile  # forward
from mlbench.data.catalogue.registry import RemoteFile as RemoteFile  # forward
