/* Runs statements on behalf of the update script. */
#ifndef RANKING_UPDATE_SCRIPT_H
#define RANKING_UPDATE_SCRIPT_H

/*
 * Runs a statement as if the user had run it after the update. PostgreSQL takes a GRANT in an
 * extension's script for part of the extension, and pg_dump would leave it out.
 */
extern void execute_outside_script(const char *statement);

#endif
