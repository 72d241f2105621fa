# Prints a source file, and then the source of each of our headers that it includes, at any depth.

function visit(file,    line, parts, stem, status) {
    if (file in seen)
        return
    seen[file]
    while ((status = (getline line < file)) > 0)
        if (line ~ /^#include "(common|worker|extension|test)\//) {
            split(line, parts, "\"")
            stem = substr(parts[2], 1, length(parts[2]) - 2)
            queue[++queued] = parts[2]
            queue[++queued] = stem ".c"
            queue[++queued] = stem ".cpp"
        }
    close(file)
    if (status == 0 && file !~ /\.h$/)
        print file
}

BEGIN {
    visit(ARGV[1])
    for (done = 1; done <= queued; done++)
        visit(queue[done])
}
