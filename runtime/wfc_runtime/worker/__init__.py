"""`wfc worker`: takes runs from Procrastinate's queues, and drives them within its own limits."""
