"""Review's use cases. Like tracing's, each locks the frame first."""
