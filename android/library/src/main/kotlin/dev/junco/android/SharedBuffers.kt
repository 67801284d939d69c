package dev.junco.android

import android.hardware.HardwareBuffer
import dev.junco.SharedBuffer

/**
 * The same memory as a `BLOB`, for another API or process, or null if the engine's device shares it in another way.
 * Each call makes a new reference, for the caller to close. junco keeps the buffer locked for the CPU.
 */
public fun SharedBuffer.toHardwareBuffer(): HardwareBuffer? = newHardwareObject() as HardwareBuffer?
