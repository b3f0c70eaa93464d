from allocheck.nomad.features import Unsupported, features_of, require

__all__ = ["Unsupported", "features_of", "require"]
