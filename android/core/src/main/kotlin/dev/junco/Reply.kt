package dev.junco

import dev.junco.internal.Record
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.mapNotNull
import kotlin.time.Duration
import kotlin.time.DurationUnit

/** What a reply gives as it runs. Later versions add subclasses, so a `when` needs its `else`. */
public abstract class ReplyEvent internal constructor() {
    /** An image, or a piece of a clip, was encoded. The counts are of the whole reply so far. */
    public data class Encoded internal constructor(val imageTokens: Int, val audioTokens: Int) : ReplyEvent()

    /** Another chunk of the prompt was read. */
    public data class Prefill internal constructor(val readTokens: Int, val promptTokens: Int) : ReplyEvent()

    /** A token was chosen. Any text that it completes comes next. */
    public data class Token internal constructor(val id: Int) : ReplyEvent()

    /** A piece of the reasoning that comes before the answer. */
    public data class Thought internal constructor(val text: String) : ReplyEvent()

    /** A piece of the answer, always of whole characters. */
    public data class Text internal constructor(val text: String) : ReplyEvent()

    /** A whole call of a declared tool. */
    public data class Call internal constructor(val call: ToolCall) : ReplyEvent()

    /** The last event. */
    public data class Done internal constructor(val stats: ReplyStats) : ReplyEvent()
}

/** Only the pieces of the answer. */
public fun Flow<ReplyEvent>.text(): Flow<String> = mapNotNull { (it as? ReplyEvent.Text)?.text }

/** A whole reply. */
public data class Reply internal constructor(
    val text: String,
    val thought: String,
    val stats: ReplyStats,
    val toolCalls: List<ToolCall>,
)

/** Collects a reply whole. */
public suspend fun Flow<ReplyEvent>.toReply(): Reply {
    val text = StringBuilder()
    val thought = StringBuilder()
    val calls = mutableListOf<ToolCall>()
    var stats = ReplyStats(FinishReason.CANCELLED)
    collect {
        when (it) {
            is ReplyEvent.Text -> text.append(it.text)
            is ReplyEvent.Thought -> thought.append(it.text)
            is ReplyEvent.Call -> calls += it.call
            is ReplyEvent.Done -> stats = it.stats
        }
    }
    return Reply(text.toString(), thought.toString(), stats, calls)
}

/** Why a reply ended. Later versions add reasons, which is why it is not an enum. */
public class FinishReason private constructor(private val name: String) {
    override fun toString(): String = name

    public companion object {
        @JvmField public val END_OF_TURN: FinishReason = FinishReason("END_OF_TURN")

        @JvmField public val STOP_STRING: FinishReason = FinishReason("STOP_STRING")

        @JvmField public val MAX_TOKENS: FinishReason = FinishReason("MAX_TOKENS")

        @JvmField public val CONTEXT_FULL: FinishReason = FinishReason("CONTEXT_FULL")

        @JvmField public val CANCELLED: FinishReason = FinishReason("CANCELLED")

        /** Add a [Message.tool] for each call, and then ask for a [Conversation.reply]. */
        @JvmField public val TOOL_CALLS: FinishReason = FinishReason("TOOL_CALLS")

        /** By `junco_finish`. */
        internal fun of(code: Int) =
            listOf(END_OF_TURN, STOP_STRING, MAX_TOKENS, CONTEXT_FULL, CANCELLED, TOOL_CALLS)[code - 1]
    }
}

/**
 * @property seed Give it to [SamplerConfig] to get the same reply again.
 * @property promptTokens The whole prompt: [cachedTokens] of it had been read before, and this reply read
 *   [prefilledTokens].
 * @property timeToFirstToken [encodeTime] and [prefillTime] included, but not the decoding of media files.
 * @property decodeTime For the tokens after the first.
 * @property droppedMessages Of the history, that the prompt left out for lack of room.
 * @property draftedTokens Tried beside a chosen token. [acceptedTokens] of them were then chosen, and saved a pass.
 */
public data class ReplyStats internal constructor(
    val finishReason: FinishReason,
    val seed: Long = 0,
    val promptTokens: Int = 0,
    val cachedTokens: Int = 0,
    val prefilledTokens: Int = 0,
    val generatedTokens: Int = 0,
    val imageTokens: Int = 0,
    val audioTokens: Int = 0,
    val encodeTime: Duration = Duration.ZERO,
    val prefillTime: Duration = Duration.ZERO,
    val timeToFirstToken: Duration = Duration.ZERO,
    val decodeTime: Duration = Duration.ZERO,
    val droppedMessages: Int = 0,
    val draftedTokens: Int = 0,
    val acceptedTokens: Int = 0,
) {
    /** 0 if nothing was read. */
    val prefillTokensPerSecond: Double get() = rate(prefilledTokens, prefillTime)

    /** 0 for under two tokens. */
    val decodeTokensPerSecond: Double get() = rate(generatedTokens - 1, decodeTime)

    private fun rate(count: Int, time: Duration): Double {
        if (count <= 0 || !time.isPositive()) return 0.0
        return count / time.toDouble(DurationUnit.SECONDS)
    }

    internal companion object {
        fun from(record: Record) = ReplyStats(
            finishReason = FinishReason.of(record.int()),
            seed = record.long(),
            promptTokens = record.int(),
            cachedTokens = record.int(),
            prefilledTokens = record.int(),
            generatedTokens = record.int(),
            imageTokens = record.int(),
            audioTokens = record.int(),
            encodeTime = record.duration(),
            prefillTime = record.duration(),
            timeToFirstToken = record.duration(),
            decodeTime = record.duration(),
            droppedMessages = record.int(),
            draftedTokens = record.int(),
            acceptedTokens = record.int(),
        )
    }
}
