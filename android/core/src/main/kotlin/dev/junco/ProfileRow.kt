package dev.junco

import dev.junco.internal.Record
import kotlin.time.Duration

/**
 * What one operation has taken on the CPU in one phase, over all layers.
 *
 * @property operation Such as "attention", or the matrices that share an input, as in "ffn_gate+ffn_up".
 * @property types Those of the matrices, such as "Q4_K+Q6_K", or "".
 * @property weightBytes How much of the matrices all the calls have read.
 * @property macs Their multiply-adds.
 */
public data class ProfileRow internal constructor(
    val phase: Phase,
    val operation: String,
    val types: String,
    val calls: Long,
    val time: Duration,
    val weightBytes: Long,
    val macs: Long,
) {
    internal companion object {
        fun from(record: Record): ProfileRow = ProfileRow(
            calls = record.long(),
            time = record.duration(),
            weightBytes = record.long(),
            macs = record.long(),
            phase = Phase(record.string()),
            operation = record.string(),
            types = record.string(),
        )
    }
}
