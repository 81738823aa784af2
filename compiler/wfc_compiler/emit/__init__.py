"""What is written for people to read: modules, diagrams and reference pages."""
