"""The folders that a live run works in, each with what takes its checkpoints."""

from wfc_runtime.service.run_files import RunFiles
from wfc_runtime.store.database import Database
from wfc_runtime.workspace.checkpoints.timeline import WORKSPACE
from wfc_runtime.workspace.checkpoints.tracker import Tracker


class Trackers:
    def __init__(self, files: RunFiles, database: Database) -> None:
        self._files, self._database = files, database
        self._trackers: dict[str, Tracker] = {}

    def __getitem__(self, folder: str) -> Tracker:
        if folder not in self._trackers:
            self._trackers[folder] = self._files.tracker(folder, self._database)
            self._trackers[folder].is_copy = folder != WORKSPACE
        return self._trackers[folder]

    def pop(self, folder: str) -> Tracker:
        """The caller is to close it."""
        tracker = self[folder]
        del self._trackers[folder]
        return tracker

    def close(self) -> None:
        for tracker in self._trackers.values():
            tracker.close()
