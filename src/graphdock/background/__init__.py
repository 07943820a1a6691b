"""Work that nobody is calling for: crons, retention and webhook delivery."""
