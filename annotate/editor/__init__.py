"""The editor's endpoints. A task joins a tracing with reviewers' comments and models' findings."""
