"""The engine: rank the detections, match them to objects, and accumulate precision."""
