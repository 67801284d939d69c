package dev.junco

import dev.junco.internal.EventRing
import dev.junco.internal.Handle
import dev.junco.internal.MessageBuilder
import dev.junco.internal.Native
import dev.junco.internal.Record
import dev.junco.internal.Turn
import dev.junco.internal.Workers
import dev.junco.internal.cString
import dev.junco.internal.cStrings
import dev.junco.internal.remainingInPlace
import dev.junco.internal.requireArgument
import dev.junco.internal.toDirect
import dev.junco.internal.trace
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.launch
import kotlinx.coroutines.sync.Mutex
import kotlinx.coroutines.sync.withLock
import kotlinx.coroutines.withContext
import java.nio.ByteBuffer
import java.util.concurrent.CopyOnWriteArrayList

/**
 * A history of messages, and a cache of what the model has read. Any thread may use it, and calls that
 * overlap take turns. Every failure is a [JuncoException], and leaves it usable.
 */
public class Conversation internal constructor(
    private val engine: Engine,
    private val loaded: Engine.Loaded,
    pointer: Long,
    public val config: ConversationConfig,
) : AutoCloseable {
    private val handle = Handle(pointer, "conversation", Native::closeConversation)
    private val mutex = Mutex()
    private val turns = CopyOnWriteArrayList<Turn>()

    /** Replaced only by tests. */
    internal var newRing = { EventRing() }

    /** How many tokens of the context were in use when the last call ended. */
    @Volatile
    public var tokenCount: Int = 0
        private set

    /**
     * The model's reply to a user's message. The flow is cold: each collection sends the message.
     *
     * Generation never waits for the collector, which gets every event however slow it is. Cancelling the
     * collector stops it within a token or a chunk. The message and the answer join the history even then,
     * unless no token was generated or the flow fails.
     */
    public fun sendMessageAsync(contents: Contents, config: ReplyConfig = ReplyConfig()): Flow<ReplyEvent> =
        replies { turn, pointer, emit ->
            MessageBuilder(Role.USER, turn).use { message ->
                message.add(contents) {
                    turn.run(pointer) {
                        trace("read ahead") {
                            Native.readAhead(pointer, message.pointer, thinkingOf(config), toolsOf(config))
                        }
                    }
                }
                generate(turn, pointer, emit) {
                    val reply = start(pointer, message.pointer, tokens = null, config)
                    message.close()
                    reply
                }
            }
        }

    public fun sendMessageAsync(text: String, config: ReplyConfig = ReplyConfig()): Flow<ReplyEvent> =
        sendMessageAsync(Contents.of(text), config)

    /** The same, whole. */
    public suspend fun sendMessage(contents: Contents, config: ReplyConfig = ReplyConfig()): Reply =
        sendMessageAsync(contents, config).toReply()

    public suspend fun sendMessage(text: String, config: ReplyConfig = ReplyConfig()): Reply =
        sendMessage(Contents.of(text), config)

    /** The model's reply to the history as it is: after the results of tools, a [rewind] or [setHistory]. */
    public fun replyAsync(config: ReplyConfig = ReplyConfig()): Flow<ReplyEvent> = replies { turn, pointer, emit ->
        generate(turn, pointer, emit) { start(pointer, message = 0, tokens = null, config) }
    }

    public suspend fun reply(config: ReplyConfig = ReplyConfig()): Reply = replyAsync(config).toReply()

    /** Another reply in place of the last, which is taken back first if the history ends in one. */
    public fun regenerateAsync(config: ReplyConfig = ReplyConfig()): Flow<ReplyEvent> = replies { turn, pointer, emit ->
        val last = Native.countMessages(pointer) - 1
        if (last >= 0 && entryAt(pointer, last).role == Role.MODEL) Native.rewind(pointer, last)
        generate(turn, pointer, emit) { start(pointer, message = 0, tokens = null, config) }
    }

    /**
     * Continues `tokens`, the whole prompt, of which it reads only what the cache lacks. It uses no template and
     * no history.
     */
    public fun complete(tokens: IntArray, config: ReplyConfig = ReplyConfig()): Flow<ReplyEvent> {
        val prompt = tokens.copyOf()
        return replies { turn, pointer, emit ->
            generate(turn, pointer, emit) { start(pointer, message = 0, prompt, config) }
        }
    }

    /** Adds a message to the history, without running the model. */
    public suspend fun add(message: Message): Unit = takeTurn { turn, pointer ->
        MessageBuilder(message.role, turn).use {
            it.add(message)
            Native.add(pointer, it.pointer)
        }
    }

    /** Every message, the system instruction included. */
    public suspend fun history(): List<HistoryEntry> =
        takeTurn { _, pointer -> List(Native.countMessages(pointer)) { entryAt(pointer, it) } }

    private fun entryAt(pointer: Long, index: Int) = HistoryEntry.from(
        record = Record(Native.message(pointer, index)),
        text = Native.messageText(pointer, index, isThought = false),
        thought = Native.messageText(pointer, index, isThought = true),
    )

    /**
     * Keeps the first so many of [history], and in any case the system instruction. To edit a message, go back to
     * before it and send the new one. The model reads only what follows its nearest checkpoint.
     */
    public suspend fun rewind(messages: Int): Unit = takeTurn { _, pointer ->
        requireArgument(messages >= 0) { "a history cannot have $messages messages; give 0 or more" }
        Native.rewind(pointer, messages)
    }

    /**
     * Replaces all that follows the system instruction, for an app that keeps the history itself. What the model has
     * read or encoded already is not done again.
     */
    public suspend fun setHistory(messages: List<Message>): Unit = takeTurn { turn, pointer ->
        val builders = mutableListOf<MessageBuilder>()
        try {
            for (message in messages) MessageBuilder(message.role, turn).also(builders::add).add(message)
            Native.setHistory(pointer, builders.map { it.pointer }.toLongArray())
        } finally {
            builders.forEach(MessageBuilder::close)
        }
    }

    /** Another conversation with the same settings, history and cache, which must be closed too. */
    public suspend fun fork(): Conversation {
        var twin: Conversation? = null
        try {
            return takeTurn { _, pointer ->
                val copy = Native.fork(pointer)
                Conversation(engine, loaded, copy, config).also {
                    twin = it
                    it.tokenCount = Native.countTokens(copy)
                    engine.conversations.add(it)
                    if (!engine.isInitialized) it.close()
                }
            }
        } catch (failure: Throwable) {
            twin?.close()
            throw failure
        }
    }

    /** Writes the history, with its media, and the cache. A kill at any moment leaves the old file or the new. */
    public suspend fun save(path: String): Unit =
        takeTurn { _, pointer -> trace("save") { Native.save(pointer, path.cString("the path")) } }

    /**
     * Replaces the whole history and the cache with what was saved. A cache that does not fit this model or these
     * settings is left out. A damaged file is [JuncoException.Format], and is left as it is.
     */
    public suspend fun restore(path: String): Restored = takeTurn { _, pointer ->
        trace("restore") { Restored.from(Record(Native.restore(pointer, path.cString("the path")))) }
    }

    /** Empties the cache, and the history apart from the system instruction. */
    public suspend fun reset(): Unit = takeTurn { _, pointer -> Native.reset(pointer) }

    /**
     * Runs the model over `tokens` and appends them to the cache, leaving the history alone. A prompt may be given
     * a chunk at a time, with the same result. After a cancel, [tokenCount] tells how far it came.
     */
    public suspend fun prefill(tokens: IntArray): Unit = feed(tokens.size) {
        Native.prefill(it, tokens.toDirect(), tokens.size)
    }

    /**
     * The same with no copy. It reads the remaining bytes of direct buffers in the machine's byte order, such as
     * [SharedBuffer.bytes], and leaves their positions alone. No buffer may be changed until it returns.
     *
     * @param tokens Ids of 32 bits.
     * @param embeddings A row of [ModelInfo.embeddingLength] floats for each token. Only an [EMBEDDING_TOKEN]'s row
     *   is read, and the first layer sees it as it is.
     * @param logits A buffer of this engine, whose start gets `logitRows` rows of [ModelInfo.vocabularySize] floats,
     *   one for each of the last tokens. [Conversation.logits] then has none.
     */
    public suspend fun prefill(
        tokens: ByteBuffer,
        embeddings: ByteBuffer? = null,
        logits: SharedBuffer? = null,
        logitRows: Int = 1,
    ) {
        val ids = tokens.remainingInPlace("tokens")
        val rows = embeddings?.remainingInPlace("embeddings")
        val count = ids.capacity() / Int.SIZE_BYTES
        requireArgument(count > 0 && ids.capacity() % Int.SIZE_BYTES == 0) {
            "${ids.capacity()} bytes remain of the tokens; give 4 for each, between the buffer's position and its limit"
        }
        requireArgument(logitRows in 1..count) { "logitRows is $logitRows; give from 1 to $count" }
        requireArgument(logits != null || logitRows == 1) { "logitRows is $logitRows; give a buffer for the logits" }
        if (rows != null) requireFloats("embeddings", count, loaded.model.embeddingLength, rows.capacity())
        if (logits != null) requireFloats("logits", logitRows, loaded.model.vocabularySize, logits.sizeBytes)
        feed(count) { Native.prefillInPlace(it, ids, count, rows, logits?.pointer ?: 0, logits?.bytes, logitRows) }
    }

    private fun requireFloats(what: String, rows: Int, length: Int, sizeBytes: Int) {
        val needed = Float.SIZE_BYTES.toLong() * rows * length
        requireArgument(sizeBytes >= needed) {
            "the $what need $needed bytes, but their buffer has $sizeBytes; give $rows rows of $length floats"
        }
    }

    /** One token is not worth a second thread to watch for a cancel. */
    private suspend fun feed(count: Int, call: (Long) -> Unit) = takeTurn { turn, pointer ->
        val work = { trace("prefill") { call(pointer) } }
        if (count > 1) turn.run(pointer, work = work) else work()
    }

    /** A [prefill] of one token. */
    public suspend fun decode(token: Int): Unit = prefill(intArrayOf(token))

    /** The logits that follow the last [prefill] or [decode], written to `into`. */
    public suspend fun logits(into: FloatArray = FloatArray(loaded.model.vocabularySize)): FloatArray =
        takeTurn { _, pointer ->
            val size = loaded.model.vocabularySize
            requireArgument(into.size >= size) { "the array has room for ${into.size} logits; give one of $size" }
            val hasLogits = Native.logits(pointer, into, size)
            if (!hasLogits) throw JuncoException.BadState("there are no logits; call prefill() or decode() first")
            into
        }

    /**
     * Stops the calls that are running or waiting for their turn, and no later one. A reply still gives what
     * it has, and ends with [FinishReason.CANCELLED]. Any other call throws [JuncoException.Cancelled].
     */
    public fun cancelProcess(): Unit = turns.forEach(Turn::stop)

    /**
     * As [cancelProcess], and frees the conversation. It may be called twice and from any thread, and does
     * not wait.
     */
    override fun close() {
        handle.close()
        cancelProcess()
        engine.conversations.remove(this)
    }

    private fun newTurn() = Turn().also(turns::add)

    /** Runs `block` on a thread that may block, with the conversation to itself. */
    private suspend fun <T> takeTurn(turn: Turn = newTurn(), block: suspend (Turn, Long) -> T): T = try {
        withContext(Workers) {
            handle.use { pointer ->
                mutex.withLock {
                    try {
                        turn.ensureRunning()
                        loaded.governor.beforeWork()
                        block(turn, pointer)
                    } finally {
                        tokenCount = Native.countTokens(pointer)
                        loaded.placement.noteNewRows()
                    }
                }
            }
        }
    } catch (failure: JuncoException) {
        // Only the kind, since a template's complaint may quote a message.
        if (failure !is JuncoException.Cancelled) {
            engine.journal.note("a call failed: ${failure.javaClass.simpleName}", isWarning = true)
        }
        throw failure
    } finally {
        turns.remove(turn)
    }

    private fun replies(block: suspend (Turn, Long, (ReplyEvent) -> Unit) -> ReplyStats): Flow<ReplyEvent> = flow {
        // A failure travels through the channel, so that it cannot overtake the events before it.
        val events = Channel<ReplyEvent>(Channel.UNLIMITED)
        val turn = newTurn()
        try {
            coroutineScope {
                launch(Workers) {
                    val result = runCatching {
                        try {
                            takeTurn(turn) { _, pointer -> block(turn, pointer, events::trySend) }
                        } catch (_: JuncoException.Cancelled) {
                            ReplyStats(FinishReason.CANCELLED)
                        }
                    }
                    result.onSuccess { events.trySend(ReplyEvent.Done(it)) }
                    events.close(result.exceptionOrNull())
                }
                for (event in events) emit(event)
            }
        } finally {
            turns.remove(turn)
        }
    }

    private suspend fun generate(turn: Turn, pointer: Long, emit: (ReplyEvent) -> Unit, start: () -> Long): ReplyStats {
        val ring = newRing()
        return turn.run(pointer, poll = { ring.drain(emit) }) {
            val reply = start()
            try {
                if (turn.stopped.isCompleted) Native.cancel(pointer)
                trace("first token") { Native.runReply(reply, ring.memory, pausesAtText = true) }
                turn.wake()
                val figures = trace("decode") { Native.runReply(reply, ring.memory, pausesAtText = false) }
                val stats = ReplyStats.from(Record(figures))
                engine.journal.note("$stats")
                stats
            } finally {
                Native.closeReply(reply)
            }
        }
    }

    private fun start(pointer: Long, message: Long, tokens: IntArray?, reply: ReplyConfig): Long {
        val sampler = reply.samplerConfig ?: config.samplerConfig
        val sampling = with(sampler) {
            listOf(temperature, topP, minP, presencePenalty, frequencyPenalty, repetitionPenalty)
        }
        return Native.startReply(
            conversation = pointer,
            message = message,
            tokens = tokens?.toDirect(),
            tokenCount = tokens?.size ?: 0,
            maxTokens = reply.maxTokens,
            stopStrings = reply.stopStrings.cStrings("a stop string"),
            stopCount = reply.stopStrings.size,
            seed = sampler.seed ?: -1,
            topK = sampler.topK ?: -1,
            sampling = sampling.map { it?.toFloat() ?: Float.NaN }.toFloatArray(),
            thinking = thinkingOf(reply),
            flags = (if (reply.ignoresEndOfTurn) 1 else 0) or (if (reply.allowsSeveralCalls) 0 else 2),
            schema = reply.schema?.cString("the schema"),
            tools = if (tokens == null) toolsOf(reply) else null,
            toolChoice = reply.toolChoice.code,
            requiredTool = reply.toolChoice.tool?.cString("the tool's name"),
        )
    }

    private fun toolsOf(reply: ReplyConfig) = (reply.tools ?: config.tools).toJson()?.cString("the tools")

    /** As `junco_thinking`. */
    private fun thinkingOf(reply: ReplyConfig) = when (reply.thinking ?: config.thinking) {
        null -> 0
        false -> 1
        true -> 2
    }

    public companion object {
        /** Among the tokens of [prefill], one that takes its row from the embeddings. */
        public const val EMBEDDING_TOKEN: Int = Int.MIN_VALUE
    }
}
