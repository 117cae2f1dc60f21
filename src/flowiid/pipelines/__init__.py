"""All that concerns DVC: parameters, profiles, stamps, stages and the workspace."""
