"""What every front door calls to launch, read and steer runs."""
