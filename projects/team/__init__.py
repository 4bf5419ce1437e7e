"""Project members, invitations and tokens."""
