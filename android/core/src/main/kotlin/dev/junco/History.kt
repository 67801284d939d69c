package dev.junco

import dev.junco.internal.Record

/**
 * A message as a conversation holds it. Its media are only counted.
 *
 * @property text All its text parts, joined.
 */
public data class HistoryEntry internal constructor(
    val role: Role,
    val images: Int,
    val clips: Int,
    val text: String,
    val thought: String,
    val toolCalls: List<ToolCall>,
) {
    internal companion object {
        /** The text and the thought come apart, since they may hold a NUL. */
        fun from(record: Record, text: ByteArray, thought: ByteArray): HistoryEntry {
            val callCount = record.int()
            return HistoryEntry(
                role = Role.entries[record.int()],
                images = record.int(),
                clips = record.int(),
                text = text.decodeToString(),
                thought = thought.decodeToString(),
                toolCalls = List(callCount) { ToolCall(name = record.string(), arguments = record.string()) },
            )
        }
    }
}

/**
 * What [Conversation.restore] found.
 *
 * @property whyReadAgain Why the file's cache was left out, so that the next reply reads the messages again; or null.
 */
public data class Restored internal constructor(val messages: Int, val cachedTokens: Int, val whyReadAgain: String?) {
    internal companion object {
        fun from(record: Record) = Restored(record.int(), record.int(), record.string().ifEmpty { null })
    }
}
