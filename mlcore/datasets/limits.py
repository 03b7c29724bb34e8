"""What one import may hold. Each is well above what a lab brings; past it, the import is refused before any work."""

MOST_FILES = 200_000
LONGEST_NAME = 1000
DEEPEST_FOLDER = 32
DEEPEST_ZIP = 3

# Video hardly shrinks in a zip, but uncompressed masks shrink a thousandfold, hence the allowance.
ZIP_ALLOWANCE = 4 * 2**30
MOST_EXPANSION = 50
