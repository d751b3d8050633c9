"""How far two models agree, for any task. Each task says what its decisions are."""
