"""Accept the judges' answers where their accuracy is guaranteed, and escalate other items to raters."""
