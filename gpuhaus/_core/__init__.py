"""What every function shares: checks, axes, foreign arrays, progress and the choice of device."""
