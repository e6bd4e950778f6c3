"""From folders, repositories and archives that anyone may have written, to the files of a skill."""
