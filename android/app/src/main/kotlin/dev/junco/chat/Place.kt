package dev.junco.chat

import dev.junco.Backend
import dev.junco.PlacementRow

/** Where the user wants the model to run. */
enum class Place(val title: String, val backend: Backend) {
    CPU("Run on the CPU", Backend.CPU),
    GPU("Run on the GPU", Backend.GPU),
    NPU("Read prompts on the NPU", Backend.NPU),
    AUTO("Automatic", Backend.AUTO),
    ;

    companion object {
        fun named(name: String?) = entries.firstOrNull { it.name.equals(name, ignoreCase = true) }
    }
}

val Backend.label get() = toString().uppercase()

val List<PlacementRow>.hasFallback get() = any { it.isFallback }

/** Where it has really run, such as "GPU", "GPU + CPU" or "CPU (fallback)". */
fun List<PlacementRow>.label(): String {
    val devices = map { it.device }
        .distinct()
        .sortedBy { it == Backend.CPU }
        .joinToString(" + ") { it.label }
    val remarks = listOfNotNull("fallback".takeIf { hasFallback }, "unverified".takeIf { doubts().isNotEmpty() })
    return if (remarks.isEmpty()) devices else "$devices (${remarks.joinToString()})"
}

/** One sentence for each reason, however many parts it is behind. */
fun List<PlacementRow>.reasons(): List<String> = flatMap { it.passedOver }
    .distinct()
    .map { "Not ${if (it.device in Backend.NPU) "through" else "on the"} ${it.device.label}: ${it.reason}." }

fun List<PlacementRow>.doubts(): List<String> = mapNotNull { it.unverified }.distinct().map { "Unverified: $it." }
