"""Reads settings files of any format, and says where in them a mistake is."""
