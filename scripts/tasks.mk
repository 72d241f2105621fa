# Targets for working on the project; building and installing need none of them.
