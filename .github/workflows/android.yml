# Builds the app and the SDK with a real SDK and NDK, which GitHub's runners have. `.ci/run` checks the
# same sources with neither.
name: Android
on: [push, pull_request]
permissions:
  contents: read
jobs:
  ndk:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with: { distribution: temurin, java-version: 17 }
      - uses: gradle/actions/setup-gradle@v4
        with: { gradle-version: 9.3.1 }
      - name: Build
        run: |
          test -d "$ANDROID_NDK_HOME"
          JUNCO_GRADLE=$(command -v gradle) make android
      - name: Check the native library
        run: |
          maven=build/android/maven/dev/junco
          classes=$(find "$maven/junco-core" -name '*.jar' ! -name '*-sources.jar')
          tools/check_android_library.py --classes "$classes" build/android/junco-chat.apk \
              "$maven"/junco-android/*/*.aar
      - name: Lint, and build another app from the artifacts
        run: |
          gradle -p android :library:lintRelease :app:lintRelease
          gradle -p android/consumer assembleRelease
      - uses: actions/upload-artifact@v4
        with: { name: junco-android, path: build/android }
