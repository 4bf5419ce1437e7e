"""New judge versions, proposed from disagreements and accepted by a person."""
