<Configuration>
  <Appenders>
    <Console name="console"><JsonLayout compact="true" eventEol="true"/></Console>
  </Appenders>
  <Loggers>
    <Root level="INFO"><AppenderRef ref="console"/></Root>
  </Loggers>
</Configuration>
