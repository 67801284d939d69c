package dev.junco.internal

import dev.junco.Content
import dev.junco.Contents
import dev.junco.JuncoException
import dev.junco.Message
import dev.junco.Role
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.ensureActive
import kotlinx.coroutines.flow.buffer
import kotlinx.coroutines.flow.produceIn
import kotlinx.coroutines.job
import kotlinx.coroutines.selects.select
import java.io.File
import java.io.IOException

/** A native message, made from [Contents] on a thread that may block. */
internal class MessageBuilder(role: Role, private val turn: Turn) : AutoCloseable {
    var pointer = Native.createMessage(role.ordinal)
        private set

    /** It may be called early, since a message holds its media at full size. */
    override fun close() {
        Native.closeMessage(pointer)
        pointer = 0
    }

    suspend fun add(message: Message) {
        add(message.contents)
        if (message.thought.isNotEmpty()) {
            val bytes = message.thought.encodeToByteArray()
            Native.addThought(pointer, bytes.toDirect(), bytes.size)
        }
        for (call in message.toolCalls) {
            Native.addToolCall(
                pointer,
                call.name.cString("a tool's name"),
                call.arguments.cString("a call's arguments"),
            )
        }
    }

    /** `readAhead` is called as live audio arrives. */
    suspend fun add(contents: Contents, readAhead: suspend () -> Unit = {}) {
        val job = currentCoroutineContext().job
        val ensureWanted = {
            job.ensureActive()
            turn.ensureRunning()
        }
        for (part in contents.parts) {
            ensureWanted()
            when (part) {
                is Content.Text -> addText(part.text)
                is Content.ImageFile -> addEncodedImage(MediaInput(File(part.path), null, "image"), part.maxTokens)
                is Content.ImageBytes -> addEncodedImage(MediaInput(null, part.bytes, "image"), part.maxTokens)
                is Content.ImagePixels -> addImage(part, part.maxTokens)
                is Content.AudioFile -> addEncodedAudio(MediaInput(File(part.path), null, "clip"), ensureWanted)
                is Content.AudioBytes -> addEncodedAudio(MediaInput(null, part.bytes, "clip"), ensureWanted)
                is Content.AudioPcm -> addAudio(part, continues = false)
                is Content.LiveAudio -> listen(part, readAhead)
            }
        }
    }

    private fun addText(text: String) {
        val bytes = text.encodeToByteArray()
        Native.addText(pointer, bytes.toDirect(), bytes.size)
    }

    private fun addImage(image: Content.ImagePixels, maxTokens: Int?) = with(image) {
        Native.addImage(pointer, pixels, width, height, strideBytes, format.ordinal, maxTokens ?: 0)
    }

    private fun addAudio(clip: Content.AudioPcm, continues: Boolean) = with(clip) {
        Native.addAudio(pointer, samples, frames, channels, sampleRate, format.ordinal, continues)
    }

    private inline fun decode(input: MediaInput, block: () -> Unit) = try {
        input.open().close() // so that a missing file is not taken for a damaged one
        trace("decode media", block)
    } catch (failure: IOException) {
        throw JuncoException.Io("cannot read ${input.name}: ${failure.message}; check the path", failure)
    }

    private fun addEncodedImage(input: MediaInput, maxTokens: Int?) = decode(input) {
        val pixels = (maxTokens ?: DEFAULT_IMAGE_TOKENS) * PIXELS_PER_TOKEN
        addImage(Platform.current.decodeImage(input, leastPixels = 2 * pixels), maxTokens)
    }

    private fun addEncodedAudio(input: MediaInput, ensureWanted: () -> Unit) = decode(input) {
        var hasBegun = false
        val take = { piece: Content.AudioPcm ->
            ensureWanted()
            if (piece.frames > 0) {
                addAudio(piece, continues = hasBegun)
                hasBegun = true
            }
        }
        val wasWav = input.open().use { WavReader(it, input.name).read(take) }
        if (!wasWav) Platform.current.decodeAudio(input, take)
        if (!hasBegun) throw JuncoException.Format("there is no sound in ${input.name}; record it again")
    }

    /** The microphone never waits for the model: what arrives during a read-ahead joins the next one. */
    private suspend fun listen(live: Content.LiveAudio, readAhead: suspend () -> Unit) = coroutineScope {
        val pieces = live.samples.buffer(Channel.UNLIMITED).produceIn(this)
        var frames = 0L
        var framesRead = 0L
        while (true) {
            var next = select {
                turn.stopped.onJoin { null }
                pieces.onReceiveCatching { it }
            }
            turn.ensureRunning()
            while (next!!.isSuccess) {
                val piece = Content.AudioPcm(next.getOrThrow(), live.sampleRate, live.channels)
                if (piece.frames > 0) addAudio(piece, continues = frames > 0)
                frames += piece.frames
                next = pieces.tryReceive()
            }
            next.exceptionOrNull()?.let { throw it }
            if (next.isClosed) break
            if (frames - framesRead >= live.sampleRate / 2) {
                framesRead = frames
                readAhead()
            }
        }
        requireArgument(frames > 0) { "the live audio ended with no samples; record for longer" }
    }

    private companion object {
        const val DEFAULT_IMAGE_TOKENS = 280
        const val PIXELS_PER_TOKEN = 48 * 48
    }
}
