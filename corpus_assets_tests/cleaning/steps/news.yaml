# One invented news report in each language that has no samples, and in a few more. Model-written.
bg: |
  Общинският съвет реши във вторник да затвори стария мост за ремонт.
  Работата ще започне през март и ще струва 12 милиона евро, съобщи кметът.
  „Знаем, че това ще бъде трудно за много хора, но нямаме друг избор“, каза тя пред журналисти.
  Собствениците на магазини от двете страни на реката се опасяват, че ще загубят клиенти.
  Докато трае строителството, безплатен ферибот ще превозва пътници на всеки петнадесет минути.
bn: |
  মঙ্গলবার নগর পরিষদ মেরামতের জন্য পুরোনো সেতুটি বন্ধ করার সিদ্ধান্ত নিয়েছে।
  মেয়র জানিয়েছেন, কাজ মার্চ মাসে শুরু হবে এবং এতে ১২ কোটি টাকা খরচ হবে।
  তিনি সাংবাদিকদের বলেন, “আমরা জানি এটি অনেকের জন্য কঠিন হবে, কিন্তু আমাদের আর কোনো উপায় নেই।”
  নদীর দুই পাড়ের দোকানিরা আশঙ্কা করছেন যে তাঁরা ক্রেতা হারাবেন।
  নির্মাণকাজ চলার সময় একটি ফেরি প্রতি পনেরো মিনিটে যাত্রীদের বিনা ভাড়ায় পার করে দেবে।
cs: |
  Městská rada v úterý rozhodla, že starý most bude kvůli opravě uzavřen.
  Práce začnou v březnu a budou podle starostky stát 12 milionů eur.
  „Víme, že to bude pro mnoho lidí těžké, ale jinou možnost nemáme,“ řekla novinářům.
  Majitelé obchodů na obou březích řeky se obávají, že přijdou o zákazníky.
  Po dobu stavby bude cestující každých patnáct minut zdarma převážet přívoz.
da: |
  Byrådet besluttede tirsdag at lukke den gamle bro, mens den bliver repareret.
  Arbejdet begynder i marts og vil ifølge borgmesteren koste 12 millioner euro.
  "Vi ved, at det bliver svært for mange mennesker, men vi har ikke noget valg," sagde hun til pressen.
  Butiksejere på begge sider af åen frygter, at de vil miste kunder.
  Under byggeriet sejler en gratis færge passagerer over hvert kvarter.
de: |
  Der Stadtrat hat am Dienstag beschlossen, die alte Brücke für eine Reparatur zu sperren.
  Die Arbeiten beginnen am 3. März und sollen laut der Bürgermeisterin 12 Millionen Euro kosten.
  „Wir wissen, dass das für viele schwer wird, aber wir haben keine Wahl“, sagte sie der Presse.
  Ladenbesitzer auf beiden Seiten des Flusses fürchten um ihre Kundschaft.
  Während der Bauzeit bringt eine kostenlose Fähre alle fünfzehn Minuten Fahrgäste ans andere Ufer.
el: |
  Το δημοτικό συμβούλιο αποφάσισε την Τρίτη να κλείσει την παλιά γέφυρα για επισκευές.
  Οι εργασίες θα ξεκινήσουν τον Μάρτιο και θα κοστίσουν 12 εκατομμύρια ευρώ.
  «Ξέρουμε ότι θα είναι δύσκολο για πολλούς, αλλά δεν έχουμε άλλη επιλογή», είπε η δήμαρχος.
  Οι καταστηματάρχες στις δύο όχθες του ποταμού φοβούνται ότι θα χάσουν πελάτες.
  Πώς θα περνούν λοιπόν οι κάτοικοι απέναντι όσο διαρκεί το έργο;
es: |
  El ayuntamiento decidió el martes cerrar el viejo puente para repararlo.
  Las obras comenzarán en marzo y costarán 12 millones de euros, según la alcaldesa.
  "Sabemos que será difícil para mucha gente, pero no tenemos otra opción", dijo a los periodistas.
  Los comerciantes de ambas orillas del río temen perder a sus clientes.
  Mientras duren los trabajos, un transbordador gratuito llevará pasajeros cada quince minutos.
fa: |
  شورای شهر روز سه‌شنبه تصمیم گرفت پل قدیمی را برای تعمیر ببندد.
  به گفتهٔ شهردار، کارها در ماه مارس آغاز می‌شود و ۱۲ میلیون یورو هزینه خواهد داشت.
  او به خبرنگاران گفت: «می‌دانیم که این برای بسیاری از مردم سخت است، اما چارهٔ دیگری نداریم.»
  مغازه‌داران دو سوی رودخانه نگران‌اند که مشتری‌های خود را از دست بدهند.
  در مدت ساخت، یک قایق رایگان هر پانزده دقیقه مسافران را جابه‌جا می‌کند.
fi: |
  Kaupunginvaltuusto päätti tiistaina sulkea vanhan sillan korjausten ajaksi.
  Työt alkavat maaliskuussa ja maksavat pormestarin mukaan 12 miljoonaa euroa.
  ”Tiedämme, että tämä on monille vaikeaa, mutta meillä ei ole vaihtoehtoa”, hän sanoi toimittajille.
  Kauppiaat joen molemmilla rannoilla pelkäävät menettävänsä asiakkaitaan.
  Rakennustöiden aikana maksuton lautta kuljettaa matkustajia viidentoista minuutin välein.
  Osa rahoituksesta saadaan EU:n rakennerahastosta ensi vuoden alussa.
he: |
  מועצת העיר החליטה ביום שלישי לסגור את הגשר הישן לצורך תיקונים.
  העבודות יתחילו בחודש מרץ ויעלו 12 מיליון אירו, לדברי ראש העירייה.
  "אנחנו יודעים שזה יהיה קשה להרבה אנשים, אבל אין לנו ברירה", אמרה לכתבים.
  בעלי החנויות משני צדי הנהר חוששים כי יאבדו את הלקוחות שלהם.
  במהלך הבנייה תסיע מעבורת נוסעים ללא תשלום בכל רבע שעה.
hu: |
  A városi közgyűlés kedden úgy döntött, hogy felújítás miatt lezárja a régi hidat.
  A munkák márciusban kezdődnek, és a polgármester szerint 12 millió euróba kerülnek.
  „Tudjuk, hogy ez sokaknak nehéz lesz, de nincs más választásunk” – mondta az újságíróknak.
  A folyó két partján működő boltok tulajdonosai attól tartanak, hogy elveszítik vevőiket.
  Az építkezés idején ingyenes komp szállítja az utasokat tizenöt percenként.
id: |
  Dewan kota pada hari Selasa memutuskan untuk menutup jembatan tua itu karena akan diperbaiki.
  Pekerjaan akan dimulai pada bulan Maret dan menelan biaya 12 juta euro, menurut wali kota.
  "Kami tahu ini akan sulit bagi banyak orang, tetapi kami tidak punya pilihan lain," katanya kepada wartawan.
  Para pemilik toko di kedua sisi sungai khawatir akan kehilangan pelanggan.
  Selama pembangunan, kapal feri gratis akan mengangkut orang-orang setiap lima belas menit.
it: |
  Il consiglio comunale ha deciso martedì di chiudere il vecchio ponte per ripararlo.
  I lavori cominceranno all'inizio di marzo e costeranno 12 milioni di euro, secondo la sindaca.
  "Sappiamo che sarà difficile per molti, ma non abbiamo altra scelta", ha detto ai giornalisti.
  I negozianti sulle due rive del fiume temono di perdere i loro clienti.
  Durante il cantiere un traghetto gratuito porterà i passeggeri ogni quarto d’ora.
ja: |
  市議会は火曜日、修理のために古い橋を閉鎖することを決めた。
  市長によると、工事は3月に始まり、費用は1200万ユーロになるという。
  「多くの人にとって大変なことは分かっていますが、ほかに方法がありません」
  川の両側にある店の経営者たちは、客が減るのではないかと心配している。
  工事の間は、無料のフェリーが15分ごとに乗客を運ぶ。
ko: |
  시의회는 화요일에 낡은 다리를 수리하기 위해 통행을 막기로 결정했다.
  시장에 따르면 공사는 3월에 시작되며 1,200만 유로가 들 예정이다.
  그는 기자들에게 "많은 사람에게 힘든 일이라는 것을 알지만, 다른 방법이 없다"고 말했다.
  강 양쪽의 상인들은 손님을 잃을까 봐 걱정하고 있다.
  공사 기간에는 무료 여객선이 15분마다 승객을 실어 나른다.
nl: |
  De gemeenteraad heeft dinsdag besloten de oude brug te sluiten voor herstel.
  Het werk begint in maart en gaat volgens de burgemeester 12 miljoen euro kosten.
  "We weten dat dit voor veel mensen lastig wordt, maar we hebben geen keuze", zei ze tegen journalisten.
  Winkeliers aan beide kanten van de rivier zijn bang dat ze klanten kwijtraken.
  Tijdens de bouw zet een gratis veerpont elk kwartier passagiers over.
pl: |
  Rada miasta postanowiła we wtorek zamknąć stary most na czas remontu.
  Prace rozpoczną się w marcu i według burmistrz będą kosztować 12 milionów euro.
  „Wiemy, że dla wielu osób będzie to trudne, ale nie mamy wyboru” – powiedziała dziennikarzom.
  Właściciele sklepów po obu stronach rzeki obawiają się, że stracą klientów.
  Podczas budowy bezpłatny prom będzie przewoził pasażerów co piętnaście minut.
pt: |
  A câmara municipal decidiu na terça-feira fechar a ponte velha para reparações.
  As obras começam em março e vão custar 12 milhões de euros, segundo a presidente.
  "Sabemos que vai ser difícil para muita gente, mas não temos outra escolha", disse aos jornalistas.
  Os comerciantes das duas margens do rio receiam perder os seus clientes.
  Durante a construção, um barco gratuito levará passageiros a cada quinze minutos.
ro: |
  Consiliul local a hotărât marți să închidă podul vechi pentru reparații.
  Lucrările vor începe în martie și vor costa 12 milioane de euro, potrivit primarului.
  „Știm că va fi greu pentru mulți oameni, dar nu avem de ales”, le-a spus ea jurnaliștilor.
  Proprietarii de magazine de pe ambele maluri ale râului se tem că își vor pierde clienții.
  Pe durata șantierului, un bac gratuit va transporta pasageri la fiecare sfert de oră.
sv: |
  Kommunfullmäktige beslutade i tisdags att stänga den gamla bron för reparation.
  Arbetet börjar i mars och kommer enligt kommunalrådet att kosta 12 miljoner euro.
  ”Vi vet att det blir svårt för många, men vi har inget val”, sade hon till journalister.
  Butiksägare på båda sidor om älven är oroliga för att förlora kunder.
  Under bygget går en gratis färja med passagerare var femtonde minut.
th: |
  สภาเมืองมีมติเมื่อวันอังคารให้ปิดสะพานเก่าเพื่อซ่อมแซม
  นายกเทศมนตรีกล่าวว่างานจะเริ่มในเดือนมีนาคม และจะใช้เงิน 12 ล้านยูโร
  เรารู้ว่าเรื่องนี้จะลำบากสำหรับหลายคน แต่เราไม่มีทางเลือกอื่น
  เจ้าของร้านค้าทั้งสองฝั่งแม่น้ำกังวลว่าจะเสียลูกค้าไป
  ระหว่างการก่อสร้างจะมีเรือข้ามฟากรับส่งผู้โดยสารโดยไม่คิดเงินทุกสิบห้านาที
uk: |
  Міська рада у вівторок вирішила закрити старий міст на ремонт.
  Роботи почнуться в березні й коштуватимуть 12 мільйонів євро, повідомила міська голова.
  «Ми знаємо, що для багатьох це буде важко, але вибору немає», — сказала вона журналістам.
  Власники крамниць на обох берегах річки бояться втратити покупців.
  Під час будівництва безкоштовний пором перевозитиме пасажирів кожні п’ятнадцять хвилин.
vi: |
  Hội đồng thành phố hôm thứ Ba đã quyết định đóng cây cầu cũ để sửa chữa.
  Theo thị trưởng, công việc sẽ bắt đầu vào tháng Ba và tốn 12 triệu euro.
  "Chúng tôi biết điều này sẽ gây khó khăn cho nhiều người, nhưng không còn cách nào khác", bà nói với các phóng viên.
  Chủ các cửa hàng ở hai bên bờ sông lo rằng họ sẽ mất khách.
  Trong thời gian thi công, một chuyến phà miễn phí sẽ chở hành khách mười lăm phút một lần.
zh: |
  市议会星期二决定关闭老桥，以便进行维修。
  据市长介绍，工程将在3月开始，预计花费1200万欧元。
  她对记者说：“我们知道这会给很多人带来困难，但是没有别的办法。”
  河两岸的店主都担心自己会失去顾客。
  施工期间，免费渡轮每十五分钟运送一次乘客。
