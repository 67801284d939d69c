#ifndef CLI_HISTORY_H
#define CLI_HISTORY_H

#include "cli.h"

/* Both do nothing without a file. The first restores --session, or starts it. */
bool resume_conversation(const settings *s, session *open);
bool save_conversation(const session *open, const char *path);

/* The latest answer's calls of tools that have no result yet. */
size_t count_open_calls(const session *open);
bool add_tool_result(const session *open, const char *result);

/* Removes the latest answer, and perhaps all from the user's last message on. */
bool take_back(const session *open, bool with_question);

/* Starts a reply with no new message. */
bool answer_history(const settings *s, session *open, junco_reply **reply);

#endif
