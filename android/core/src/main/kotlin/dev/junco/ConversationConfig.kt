package dev.junco

import dev.junco.internal.requireArgument

/**
 * @property systemInstruction The first message, which [Conversation.reset] keeps.
 * @property initialMessages A history to carry on from. The model reads it with the first reply.
 * @property samplerConfig For the replies that give none of their own; likewise [thinking].
 * @property maxNumTokens The context. Null is the engine's.
 * @property chunkTokens How many tokens of a prompt are read at a time. It changes speed, scratch memory
 *   and how soon a cancel is noticed, but never the result.
 * @property tools For the replies that give none of their own.
 * @property dropsOldestTurns When the context is full, whether the model stops seeing the oldest turns, though never
 *   the system instruction. If not, that is [JuncoException.ContextFull].
 * @property speculates Whether replies draft the tokens that may follow and try several in one pass, for as long as
 *   that is faster. It never changes the result.
 */
public class ConversationConfig(
    public val systemInstruction: String? = null,
    public val initialMessages: List<Message> = emptyList(),
    public val samplerConfig: SamplerConfig = SamplerConfig(),
    public val thinking: Boolean? = null,
    public val maxNumTokens: Int? = null,
    public val chunkTokens: Int? = null,
    public val cacheType: CacheType = CacheType.F16,
    public val tools: List<Tool> = emptyList(),
    public val dropsOldestTurns: Boolean = false,
    public val speculates: Boolean = true,
)

/** How attention keys and values are stored. [Q8] takes little more than half the memory of [F16]. */
public enum class CacheType { F16, F32, Q8 }

/**
 * Null stands for the value recommended for the model, or for a random [seed]. They apply in this order:
 * penalties, [temperature], [topK], [topP], [minP]. A temperature of 0 takes the likeliest token.
 */
public class SamplerConfig(
    public val topK: Int? = null,
    public val topP: Double? = null,
    public val temperature: Double? = null,
    public val seed: Long? = null,
    public val minP: Double? = null,
    public val presencePenalty: Double? = null,
    public val frequencyPenalty: Double? = null,
    public val repetitionPenalty: Double? = null,
) {
    init {
        requireArgument(topK == null || topK >= 0) { "topK is $topK; give 0 for no limit, or more" }
        requireArgument(seed != -1L) { "the seed -1 is reserved; give another, or null for a random one" }
    }
}

/**
 * The settings of one reply.
 *
 * @property samplerConfig Null is the conversation's.
 * @property thinking Null is the conversation's, or else what the model's template does.
 * @property maxTokens Thoughts included. 0 only reads the prompt.
 * @property stopStrings The answer ends just before the first of these to appear in it.
 * @property ignoresEndOfTurn For benchmarks: carries on past the tokens that end a turn.
 * @property schema A JSON Schema that the answer is held to. A keyword that cannot be enforced is
 *   [JuncoException.Unsupported].
 * @property tools Null is the conversation's.
 * @property allowsSeveralCalls If not, the reply ends after its first call of a tool.
 */
public class ReplyConfig(
    public val samplerConfig: SamplerConfig? = null,
    public val thinking: Boolean? = null,
    public val maxTokens: Int = Int.MAX_VALUE,
    public val stopStrings: List<String> = emptyList(),
    public val ignoresEndOfTurn: Boolean = false,
    public val schema: String? = null,
    public val tools: List<Tool>? = null,
    public val toolChoice: ToolChoice = ToolChoice.AUTO,
    public val allowsSeveralCalls: Boolean = true,
) {
    init {
        requireArgument(maxTokens >= 0) { "maxTokens is $maxTokens; give 0 or more" }
    }
}
