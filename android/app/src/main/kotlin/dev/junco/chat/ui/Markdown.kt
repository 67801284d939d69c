package dev.junco.chat.ui

import androidx.compose.ui.graphics.Color
import androidx.compose.ui.text.AnnotatedString
import androidx.compose.ui.text.SpanStyle
import androidx.compose.ui.text.buildAnnotatedString
import androidx.compose.ui.text.font.FontFamily
import androidx.compose.ui.text.font.FontStyle
import androidx.compose.ui.text.font.FontWeight
import androidx.compose.ui.text.withStyle
import androidx.compose.ui.unit.em
import org.commonmark.node.Block
import org.commonmark.node.Code
import org.commonmark.node.Emphasis
import org.commonmark.node.FencedCodeBlock
import org.commonmark.node.HardLineBreak
import org.commonmark.node.Heading
import org.commonmark.node.HtmlBlock
import org.commonmark.node.HtmlInline
import org.commonmark.node.IndentedCodeBlock
import org.commonmark.node.Link
import org.commonmark.node.ListItem
import org.commonmark.node.Node
import org.commonmark.node.OrderedList
import org.commonmark.node.SoftLineBreak
import org.commonmark.node.StrongEmphasis
import org.commonmark.node.Text
import org.commonmark.node.ThematicBreak
import org.commonmark.parser.Parser

private val PARSER = Parser.builder().build()

/** A model's Markdown as styled text. Links and HTML stay plain text. */
fun markdown(source: String, codeBackground: Color): AnnotatedString = try {
    val code = SpanStyle(fontFamily = FontFamily.Monospace, fontSize = 0.88.em, background = codeBackground)
    buildAnnotatedString { appendNode(PARSER.parse(source), code, depth = 0) }
} catch (_: StackOverflowError) {
    AnnotatedString(source) // a model that is stuck on ">" nests without end
}

private fun AnnotatedString.Builder.appendNode(node: Node, code: SpanStyle, depth: Int) {
    fun children(depth: Int) = generateSequence(node.firstChild, Node::getNext).forEach { appendNode(it, code, depth) }
    if (node is Block && node.previous != null) append(if (depth > 0 || node is ListItem) "\n" else "\n\n")
    when (node) {
        is Text -> append(node.literal)

        is HtmlInline -> append(node.literal)

        is HtmlBlock -> append(node.literal)

        is SoftLineBreak, is HardLineBreak -> append("\n")

        is ThematicBreak -> append("———")

        is Code -> withStyle(code) { append(node.literal) }

        is FencedCodeBlock -> withStyle(code) { append(node.literal.trimEnd()) }

        is IndentedCodeBlock -> withStyle(code) { append(node.literal.trimEnd()) }

        is Emphasis -> withStyle(SpanStyle(fontStyle = FontStyle.Italic)) { children(depth) }

        is StrongEmphasis, is Heading -> withStyle(SpanStyle(fontWeight = FontWeight.Bold)) { children(depth) }

        is Link -> {
            children(depth)
            append(" (${node.destination})")
        }

        is ListItem -> {
            val firstNumber = (node.parent as? OrderedList)?.markerStartNumber
            val index = generateSequence(node.previous, Node::getPrevious).count()
            append("    ".repeat(depth))
            append(if (firstNumber == null) "• " else "${firstNumber + index}. ")
            children(depth + 1)
        }

        else -> children(depth)
    }
}
