package dev.junco

/** The parts of one message, in order. */
public class Contents private constructor(public val parts: List<Content>) {
    public companion object {
        @JvmStatic
        public fun of(text: String): Contents = of(Content.Text(text))

        @JvmStatic
        public fun of(vararg parts: Content): Contents = of(parts.asList())

        @JvmStatic
        public fun of(parts: List<Content>): Contents = Contents(parts.toList())
    }
}

public enum class Role { SYSTEM, USER, MODEL, TOOL }

/** A message of a history. Only a user's takes media, and only the model's a thought and calls of tools. */
public class Message(
    public val role: Role,
    public val contents: Contents,
    public val thought: String = "",
    public val toolCalls: List<ToolCall> = emptyList(),
) {
    public companion object {
        @JvmStatic
        public fun user(text: String): Message = user(Contents.of(text))

        @JvmStatic
        public fun user(contents: Contents): Message = Message(Role.USER, contents)

        @JvmStatic
        @JvmOverloads
        public fun model(text: String, thought: String = "", toolCalls: List<ToolCall> = emptyList()): Message =
            Message(Role.MODEL, Contents.of(text), thought, toolCalls)

        /** The results that follow a message of the model's answer its calls, in their order. */
        @JvmStatic
        public fun tool(result: String): Message = Message(Role.TOOL, Contents.of(result))
    }
}
