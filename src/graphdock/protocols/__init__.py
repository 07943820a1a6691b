"""Views of the one engine. Each is routes plus pure translators."""
