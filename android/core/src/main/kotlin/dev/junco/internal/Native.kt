package dev.junco.internal

import dev.junco.JuncoException
import java.nio.ByteBuffer

/** Must come before any use of [Native]. A failure is tried again the next time. */
internal fun loadNativeLibrary() = library.value

private val library = lazy {
    try {
        Platform.current.loadLibrary()
    } catch (missing: UnsatisfiedLinkError) {
        throw JuncoException.Unsupported(
            "cannot load junco's native library on ${Platform.current.description}: ${missing.message}; " +
                "it needs a 64-bit Android or Linux process, and junco-android or junco-jvm",
            missing,
        )
    }
}

/**
 * The functions of android/jni, which follow those of junco.h. A `Long` is a handle, which the caller
 * keeps alive during the call. A `ByteArray` argument is a [cString], a `ByteBuffer` is direct, and a
 * `ByteArray` result is a [Record].
 */
internal object Native {
    /** Called from C, with a `junco_status`. */
    @JvmStatic
    fun fail(status: Int, message: ByteArray): Unit = throw JuncoException.of(status, message.decodeToString())

    /** The source is `path`, or else `memory` of that `length`, or else `fd`. `libraryFolders` are [cStrings]. */
    @JvmStatic external fun open(
        path: ByteArray?,
        fd: Int = -1,
        offset: Long = 0,
        length: Long = 0,
        memory: ByteBuffer? = null,
        threads: Int = 0,
        tier: ByteArray? = null,
        memoryBytes: Long = 0,
        flags: Int = 0,
        devices: ByteArray? = null,
        placement: ByteArray? = null,
        cacheFolder: ByteArray? = null,
        libraryFolders: ByteArray? = null,
        libraryFolderCount: Int = 0,
        soc: ByteArray? = null,
        npuChunkTokens: Int = 0,
        npuCacheBytes: Long = 0,
    ): Long

    @JvmStatic
    external fun attach(engine: Long, path: ByteArray?, fd: Int, offset: Long, length: Long, memory: ByteBuffer?)

    @JvmStatic external fun closeEngine(engine: Long)

    @JvmStatic external fun preload(engine: Long, progress: Double): Double

    @JvmStatic external fun describe(engine: Long): ByteArray

    @JvmStatic external fun memory(engine: Long): ByteArray

    @JvmStatic external fun setMemory(engine: Long, memoryBytes: Long)

    @JvmStatic external fun releaseEncoders(engine: Long)

    @JvmStatic external fun measure(engine: Long): ByteArray

    @JvmStatic external fun setSustained(engine: Long, isSustained: Boolean)

    @JvmStatic external fun heat(engine: Long): ByteArray

    @JvmStatic external fun setProfiling(engine: Long, isOn: Boolean)

    /** This and the next two are for [Record.readAll]. */
    @JvmStatic external fun profile(engine: Long, records: Array<ByteArray?>): Int

    @JvmStatic external fun placement(engine: Long, records: Array<ByteArray?>): Int

    @JvmStatic
    external fun survey(flags: Int, libraryFolders: ByteArray, libraryFolderCount: Int, records: Array<ByteArray?>): Int

    @JvmStatic external fun compile(engine: Long): Double

    @JvmStatic external fun npu(engine: Long): ByteArray

    @JvmStatic
    external fun export(engine: Long, part: ByteArray, format: ByteArray, folder: ByteArray, tokens: Int): Int

    @JvmStatic external fun createBuffer(engine: Long, sizeBytes: Int): Long

    @JvmStatic external fun closeBuffer(buffer: Long)

    @JvmStatic external fun bufferBytes(buffer: Long, sizeBytes: Int): ByteBuffer

    /** `bytes` are the buffer's, which being an argument keeps reachable; likewise in [prefillInPlace]. */
    @JvmStatic external fun bufferHardware(buffer: Long, bytes: ByteBuffer): Any?

    /** Its last string is empty. */
    @JvmStatic external fun model(engine: Long): ByteArray

    /** As [model], but the last string is why an engine would refuse the file, if it would. */
    @JvmStatic external fun inspect(path: ByteArray): ByteArray

    @JvmStatic external fun wholeSize(path: ByteArray): Long

    @JvmStatic external fun tokenize(engine: Long, text: ByteBuffer, size: Int, flags: Int): IntArray

    /** Gives plain bytes. */
    @JvmStatic external fun detokenize(engine: Long, tokens: ByteBuffer, count: Int): ByteArray

    @JvmStatic external fun createMessage(role: Int): Long

    @JvmStatic external fun closeMessage(message: Long)

    @JvmStatic external fun addText(message: Long, text: ByteBuffer, size: Int)

    @JvmStatic external fun addThought(message: Long, text: ByteBuffer, size: Int)

    @JvmStatic external fun addToolCall(message: Long, name: ByteArray, arguments: ByteArray)

    @JvmStatic external fun addImage(
        message: Long,
        pixels: ByteBuffer,
        width: Int,
        height: Int,
        strideBytes: Int,
        format: Int,
        maxTokens: Int,
    )

    @JvmStatic external fun addAudio(
        message: Long,
        samples: ByteBuffer,
        frames: Int,
        channels: Int,
        sampleRate: Int,
        format: Int,
        continues: Boolean,
    )

    @JvmStatic external fun plan(
        engine: Long,
        memoryBytes: Long,
        contextTokens: Int,
        chunkTokens: Int,
        kvType: Int,
        speculates: Boolean,
        encoders: Int,
        macsPerSecond: Double,
        readBytesPerSecond: Double,
        storageBytesPerSecond: Double,
    ): ByteArray

    @JvmStatic external fun createConversation(
        engine: Long,
        systemPrompt: ByteArray?,
        contextTokens: Int,
        chunkTokens: Int,
        kvType: Int,
        speculates: Boolean,
        dropsOldest: Boolean,
    ): Long

    @JvmStatic external fun closeConversation(conversation: Long)

    @JvmStatic external fun cancel(conversation: Long)

    @JvmStatic external fun add(conversation: Long, message: Long)

    @JvmStatic external fun reset(conversation: Long)

    @JvmStatic external fun countMessages(conversation: Long): Int

    @JvmStatic external fun message(conversation: Long, index: Int): ByteArray

    /** Gives plain bytes. */
    @JvmStatic external fun messageText(conversation: Long, index: Int, isThought: Boolean): ByteArray

    @JvmStatic external fun rewind(conversation: Long, count: Int)

    @JvmStatic external fun setHistory(conversation: Long, messages: LongArray)

    @JvmStatic external fun fork(conversation: Long): Long

    @JvmStatic external fun save(conversation: Long, path: ByteArray)

    @JvmStatic external fun restore(conversation: Long, path: ByteArray): ByteArray

    @JvmStatic external fun prefill(conversation: Long, tokens: ByteBuffer, count: Int)

    /** `logits` is a buffer's handle, or 0. */
    @JvmStatic external fun prefillInPlace(
        conversation: Long,
        tokens: ByteBuffer,
        count: Int,
        embeddings: ByteBuffer?,
        logits: Long,
        logitsBytes: ByteBuffer?,
        logitRows: Int,
    )

    /** False if there are none. */
    @JvmStatic external fun logits(conversation: Long, out: FloatArray, vocabularySize: Int): Boolean

    @JvmStatic external fun countTokens(conversation: Long): Int

    @JvmStatic external fun readAhead(conversation: Long, message: Long, thinking: Int, tools: ByteArray?)

    /** Continues `tokens`, or else answers `message` or the history. `stopStrings` are [cStrings]. */
    @JvmStatic external fun startReply(
        conversation: Long,
        message: Long,
        tokens: ByteBuffer?,
        tokenCount: Int,
        maxTokens: Int,
        stopStrings: ByteArray,
        stopCount: Int,
        seed: Long,
        topK: Int,
        sampling: FloatArray,
        thinking: Int,
        flags: Int,
        schema: ByteArray?,
        tools: ByteArray?,
        toolChoice: Int,
        requiredTool: ByteArray?,
    ): Long

    /** Generates into the ring up to the end, or only up to the next text, and gives the figures so far. */
    @JvmStatic external fun runReply(reply: Long, ring: ByteBuffer, pausesAtText: Boolean): ByteArray

    @JvmStatic external fun closeReply(reply: Long)
}
