from treadid.api.gallery import Gallery
from treadid.api.research import build_dataset, embed
from treadid.api.walks import live_walks, read_walks
from treadid.datasets.format import Dataset, load_dataset
from treadid.datasets.recording import Recording
from treadid.decision import Decision
from treadid.errors import (
    DatasetError,
    DuplicateWalker,
    GalleryError,
    ModelError,
    RecordingError,
    RecordingWarning,
    SettingsError,
    SourceError,
    TreadidError,
)
from treadid.gait.step import Pass, Rejection, Step
from treadid.recognition.enrolment import Enrolment
from treadid.recordings import ReadOptions
from treadid_training.api import Evaluation, evaluate, export, train

__all__ = [
    "Dataset",
    "DatasetError",
    "Decision",
    "DuplicateWalker",
    "Enrolment",
    "Evaluation",
    "Gallery",
    "GalleryError",
    "ModelError",
    "Pass",
    "ReadOptions",
    "Recording",
    "RecordingError",
    "RecordingWarning",
    "Rejection",
    "SettingsError",
    "SourceError",
    "Step",
    "TreadidError",
    "build_dataset",
    "embed",
    "evaluate",
    "export",
    "live_walks",
    "load_dataset",
    "read_walks",
    "train",
]
