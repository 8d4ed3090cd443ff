"""What every family of operators, and every package above, builds on."""
