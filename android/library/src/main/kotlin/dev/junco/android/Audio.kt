package dev.junco.android

import android.media.AudioFormat
import android.media.MediaCodec
import android.media.MediaDataSource
import android.media.MediaExtractor
import android.media.MediaFormat
import dev.junco.Content
import dev.junco.JuncoException
import dev.junco.SampleFormat
import dev.junco.internal.MediaInput
import java.io.IOException

private const val WAIT_MICROSECONDS = 10_000L
private const val MAX_IDLE_WAITS = 500

internal fun decodeWithMediaCodec(input: MediaInput, take: (Content.AudioPcm) -> Unit) {
    val extractor = MediaExtractor()
    var codec: MediaCodec? = null
    try {
        val path = input.file?.absolutePath
        if (path != null) extractor.setDataSource(path) else extractor.setDataSource(BytesSource(input.bytes!!))
        val track = (0 until extractor.trackCount)
            .firstOrNull { extractor.getTrackFormat(it).mime.startsWith("audio/") }
            ?: throw IOException("it has no audio track")
        val format = extractor.getTrackFormat(track)
        extractor.selectTrack(track)
        codec = MediaCodec.createDecoderByType(format.mime)
        codec.configure(format, null, null, 0)
        codec.start()
        codec.decodeAll(extractor, take)
    } catch (failure: Exception) {
        if (!failure.isAndroids()) throw failure
        throw JuncoException.Format(
            "Android cannot decode ${input.name}: ${failure.message}; save the clip again, as WAV",
            failure,
        )
    } finally {
        codec?.release()
        extractor.release()
    }
}

private fun Exception.isAndroids() = when (this) {
    is IOException, is IllegalArgumentException, is MediaCodec.CodecException -> true
    else -> javaClass == IllegalStateException::class.java // and not a cancellation, which is a subclass
}

private val MediaFormat.mime get() = getString(MediaFormat.KEY_MIME).orEmpty()

private fun MediaCodec.decodeAll(extractor: MediaExtractor, take: (Content.AudioPcm) -> Unit) {
    val info = MediaCodec.BufferInfo()
    var hasInput = true
    var idleWaits = 0
    while (info.flags and MediaCodec.BUFFER_FLAG_END_OF_STREAM == 0) {
        val free = if (hasInput) dequeueInputBuffer(0) else -1
        if (free >= 0) {
            val size = extractor.readSampleData(getInputBuffer(free)!!, 0)
            hasInput = size >= 0
            val flags = if (hasInput) 0 else MediaCodec.BUFFER_FLAG_END_OF_STREAM
            queueInputBuffer(free, 0, maxOf(size, 0), maxOf(extractor.sampleTime, 0), flags)
            extractor.advance()
        }
        val full = dequeueOutputBuffer(info, if (free >= 0) 0 else WAIT_MICROSECONDS)
        if (full >= 0) {
            if (info.size > 0) take(pieceOf(full, info))
            releaseOutputBuffer(full, false)
        }
        idleWaits = if (free >= 0 || full >= 0) 0 else idleWaits + 1
        if (idleWaits == MAX_IDLE_WAITS) throw IOException("the decoder has stalled")
    }
}

/** The output's format is the one that counts: AAC may double the track's rate. */
private fun MediaCodec.pieceOf(index: Int, info: MediaCodec.BufferInfo): Content.AudioPcm {
    val format = outputFormat
    val samples = getOutputBuffer(index)!!
    samples.limit(info.offset + info.size)
    samples.position(info.offset)
    val encoding = when (format.getInteger(MediaFormat.KEY_PCM_ENCODING, AudioFormat.ENCODING_PCM_16BIT)) {
        AudioFormat.ENCODING_PCM_16BIT -> SampleFormat.SHORT
        AudioFormat.ENCODING_PCM_FLOAT -> SampleFormat.FLOAT
        else -> throw IOException("its samples are neither 16-bit nor float")
    }
    return Content.AudioPcm(
        samples = samples,
        format = encoding,
        sampleRate = format.getInteger(MediaFormat.KEY_SAMPLE_RATE),
        channels = format.getInteger(MediaFormat.KEY_CHANNEL_COUNT),
    )
}

private class BytesSource(private val bytes: ByteArray) : MediaDataSource() {
    override fun getSize() = bytes.size.toLong()

    override fun readAt(position: Long, buffer: ByteArray, offset: Int, size: Int): Int {
        if (position >= bytes.size) return -1
        val count = minOf(size, bytes.size - position.toInt())
        System.arraycopy(bytes, position.toInt(), buffer, offset, count)
        return count
    }

    override fun close() {}
}
