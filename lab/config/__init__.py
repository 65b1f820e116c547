"""An experiment's settings, from presets, files and overrides."""
