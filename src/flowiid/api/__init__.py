"""The functions that users call. The command and the DVC stages call these too."""
