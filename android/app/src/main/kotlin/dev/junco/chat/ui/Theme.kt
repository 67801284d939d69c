// A junco's slate and the pink of its beak.

package dev.junco.chat.ui

import androidx.compose.material3.darkColorScheme
import androidx.compose.material3.lightColorScheme
import androidx.compose.ui.graphics.Color
import androidx.compose.ui.graphics.SolidColor
import androidx.compose.ui.graphics.StrokeCap
import androidx.compose.ui.graphics.StrokeJoin
import androidx.compose.ui.graphics.vector.ImageVector
import androidx.compose.ui.graphics.vector.addPathNodes
import androidx.compose.ui.unit.dp

val LIGHT = lightColorScheme(
    primary = Color(0xFF3D5A85),
    primaryContainer = Color(0xFFD8E3F8),
    onPrimaryContainer = Color(0xFF10233F),
    secondaryContainer = Color(0xFFCCD6E6),
    onSecondaryContainer = Color(0xFF1B2636),
    tertiaryContainer = Color(0xFFF7E0DB),
    onTertiaryContainer = Color(0xFF3A211C),
    background = Color(0xFFF9FAFD),
    surface = Color(0xFFF9FAFD),
    onSurfaceVariant = Color(0xFF474C55),
    surfaceContainer = Color(0xFFEEF0F5),
    surfaceContainerHigh = Color(0xFFE8EBF1),
    surfaceContainerHighest = Color(0xFFEAEDF3),
    outlineVariant = Color(0xFFC6CAD3),
)

val DARK = darkColorScheme(
    primary = Color(0xFFABC5F0),
    onPrimary = Color(0xFF122E53),
    primaryContainer = Color(0xFF2C4468),
    onPrimaryContainer = Color(0xFFD8E3F8),
    secondaryContainer = Color(0xFF3B4657),
    onSecondaryContainer = Color(0xFFD8E3F8),
    tertiaryContainer = Color(0xFF4F3833),
    onTertiaryContainer = Color(0xFFF7E0DB),
    background = Color(0xFF111418),
    surface = Color(0xFF111418),
    onSurfaceVariant = Color(0xFFC2C7D0),
    surfaceContainer = Color(0xFF1C2025),
    surfaceContainerHigh = Color(0xFF262A30),
    surfaceContainerHighest = Color(0xFF24282E),
    outlineVariant = Color(0xFF434750),
)

/** Those that Material's small set lacks. */
object OwnIcons {
    val Stop = outline("M7,7h10v10h-10z", isFilled = true)
    val Microphone = outline("M9,6a3,3 0 0 1 6,0v5a3,3 0 0 1 -6,0zM5.5,11a6.5,6.5 0 0 0 13,0M12,17.5v3.5")
    val Photo = outline("M4,5h16v14h-16zM4,17l5,-5l4,4l2.5,-2.5l4.5,4.5M15.5,9h0.01")

    private fun outline(path: String, isFilled: Boolean = false): ImageVector {
        val icon = ImageVector.Builder(path, 24.dp, 24.dp, viewportWidth = 24f, viewportHeight = 24f)
        icon.addPath(
            pathData = addPathNodes(path),
            fill = SolidColor(Color.Black).takeIf { isFilled },
            stroke = SolidColor(Color.Black),
            strokeLineWidth = 2f,
            strokeLineCap = StrokeCap.Round,
            strokeLineJoin = StrokeJoin.Round,
        )
        return icon.build()
    }
}
