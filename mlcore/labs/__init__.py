"""Stone analyses: their wording, their sheets, and the class that they give a stone."""
