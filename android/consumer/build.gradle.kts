plugins { id("com.android.application") version "9.1.0" }

android {
    namespace = "dev.junco.consumer"
    compileSdk = 36
    defaultConfig.minSdk = 29
    buildTypes.getByName("release") {
        isMinifyEnabled = true // with no rules of its own, not even the usual ones for native methods
        signingConfig = signingConfigs["debug"]
    }
    sourceSets["main"].kotlin.directories += "../../examples/kotlin"
    lint.checkReleaseBuilds = false
}

dependencies { implementation("dev.junco:junco-android:0.1.0") }
