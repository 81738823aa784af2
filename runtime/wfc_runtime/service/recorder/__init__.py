"""What a live run does with its files: takes checkpoints, makes isolated copies and merges them back."""

from wfc_runtime.service.recorder.live import LiveRecorder as LiveRecorder
