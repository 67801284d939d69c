package dev.junco.android

import android.media.AudioFormat
import android.media.AudioRecord
import android.media.MediaRecorder
import dev.junco.Content
import dev.junco.JuncoException
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.channels.Channel
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.buffer
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.flowOn

/** One recording, for [Content.LiveAudio]. The app must hold the permission `RECORD_AUDIO`. */
public class Microphone {
    @Volatile
    private var isStopped = false

    /**
     * One channel at 16 kHz, a tenth of a second at a time. It records from its collection until [stop], or for
     * 20 minutes.
     */
    public val samples: Flow<ShortArray> = flow {
        val recorder = open()
        try {
            for (i in 0 until MAX_PIECES) {
                val piece = ShortArray(PIECE_SAMPLES)
                val count = recorder.read(piece, 0, piece.size)
                if (count < 0) throw JuncoException.Io("the microphone failed with error $count; record again")
                emit(piece.copyOf(count))
                if (isStopped) break
            }
        } finally {
            recorder.release()
        }
    }.buffer(Channel.UNLIMITED).flowOn(Dispatchers.IO)

    /** Ends [samples], so that the reply begins. */
    public fun stop() {
        isStopped = true
    }

    private fun open(): AudioRecord {
        var recorder: AudioRecord? = null
        try {
            val twoSeconds = 2 * SAMPLE_RATE * Short.SIZE_BYTES
            recorder = AudioRecord(
                MediaRecorder.AudioSource.VOICE_RECOGNITION,
                SAMPLE_RATE,
                AudioFormat.CHANNEL_IN_MONO,
                AudioFormat.ENCODING_PCM_16BIT,
                twoSeconds,
            )
            recorder.startRecording()
            check(recorder.recordingState == AudioRecord.RECORDSTATE_RECORDING)
            return recorder
        } catch (failure: RuntimeException) {
            recorder?.release()
            throw JuncoException.Io(
                "cannot open the microphone; check that the app holds RECORD_AUDIO, and that no call is using it",
                failure,
            )
        }
    }

    private companion object {
        const val SAMPLE_RATE = 16_000
        const val PIECE_SAMPLES = SAMPLE_RATE / 10
        const val MAX_PIECES = 20 * 60 * 10
    }
}
