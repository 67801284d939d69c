package dev.junco

/**
 * Something that the model may ask the app to do.
 *
 * @property parameters A JSON Schema of an object, to which the arguments of a call are held. Null is for none.
 */
public class Tool(public val name: String, public val description: String = "", public val parameters: String? = null)

/** @property arguments A JSON object. */
public data class ToolCall(val name: String, val arguments: String)

/** Whether the model calls a tool. Later versions may add choices, which is why it is not an enum. */
public class ToolChoice private constructor(internal val code: Int, internal val tool: String? = null) {
    public companion object {
        /** It answers or calls, as it sees fit. */
        @JvmField public val AUTO: ToolChoice = ToolChoice(0)

        /** It is told of the tools, but cannot call any. */
        @JvmField public val NONE: ToolChoice = ToolChoice(1)

        /** It must call one. */
        @JvmField public val REQUIRED: ToolChoice = ToolChoice(2)

        /** It must call that one. */
        @JvmStatic
        public fun of(name: String): ToolChoice = ToolChoice(2, name)
    }
}

/** As `tools` in junco.h, or null for none. */
internal fun List<Tool>.toJson(): String? = takeIf { isNotEmpty() }?.joinToString(",\n", "[", "]") { tool ->
    val parameters = tool.parameters?.let { ", \"parameters\": ${it.removePrefix("\uFEFF")}" }.orEmpty()
    "{\"name\": ${quote(tool.name)}, \"description\": ${quote(tool.description)}$parameters}"
}

private fun quote(text: String) = text.asIterable().joinToString("", "\"", "\"") {
    if (it < ' ' || it in "\"\\") "\\u" + it.code.toString(16).padStart(4, '0') else "$it"
}
